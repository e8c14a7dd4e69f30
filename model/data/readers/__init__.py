"""One reader for each layout in which a data set is downloaded."""
