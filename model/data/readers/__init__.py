"""Reads a download's files into one table, the DataSet of data_set.py.

`index.read_data_sets` is the way in. It has layouts.py recognise the download, and calls that
layout's reader. The readers parse cells with cells.py, and find image files with disk.py.
"""
