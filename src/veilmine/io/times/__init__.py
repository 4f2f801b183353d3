"""The one grammar of dates, times of day and durations, for tables and series alike."""
