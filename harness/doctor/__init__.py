"""`medcycle doctor`: finds in minutes what would otherwise end a sweep hours in."""
