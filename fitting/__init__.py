"""`fit`: scale a table, choose the learning rate, decide when to stop, and report."""
