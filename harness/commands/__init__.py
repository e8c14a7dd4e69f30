"""One module for each command. They import the heavy libraries late, so --help is quick."""
