"""Learning from a table's rows how to read its series. No private run may import this."""
