"""The one reader: declare a `Layout`, settle what is open by votes, and read by it.

Outside `exact`, no row stops a run, causes a message, or changes how another row is read. The one
exception is a quoted cell that holds whole rows. Rows have a say only through their votes.
"""
