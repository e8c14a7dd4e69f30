"""The typed settings of a trial, under the dotted names that users give."""
