"""Motifs: the SAX words that recur in series, by DPD-TS."""
