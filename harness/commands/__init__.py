"""The commands: they parse flags, call a function, and print.

They import the heavy libraries late, so that --help is quick.
"""
