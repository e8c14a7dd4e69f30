"""Turns a hospital's export into a table that readers/own.py can read.

`assembly.own_table` calls the steps in this order:

    labels.py     reads a table of labels, whose columns tables.py finds
    reports.py    reads the table of reports; report_text.py finds each report's sections, and
                  cleaning.py removes what asides.py marks as a signature or a name
    headers.py    finds the chest radiographs among the DICOM files
    joining.py    joins the three by study
    patients.py   settles each study's patient and split

Each step writes what it took and what it left out to the ImportLog of log.py.
"""
