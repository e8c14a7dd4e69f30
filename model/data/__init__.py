"""Turns the files of data sets into batches, in one direction.

Each step takes the last one's result and returns a new value. Read them in this order:

    step        start at                        gives
    readers/    index.read_data_sets            a DataSet: one table, with a row for each image
    corpus/     assembly.halved_corpus          a Corpus: all the data of a sweep, free of leaks
                selection.select                a Selection: what one configuration trains on
    images/     pixel_cache.find_unreadable     that Selection without its unreadable images
                pixel_cache.training_pixels     their pixels, decoded once by decode.py
    text/       tokens.report_tokens            its reports and pseudo-reports as tokens
    prepare.py  prepare                         a Prepared: the plain arrays that a method gets
    streams.py  epoch_batches                   batches of tensors

Planning a sweep needs only counts and fingerprints, so it stops at the Selection. `prepare` calls
images/ and text/, and arrays.py defines its result.

Beside the pipeline:

    phantom/    draws the synthetic data set, in place of a reader
    importing/  turns a hospital's export into a table that readers/ can read
    survey.py   describes a data set, for `medcycle data check`

Every step may use findings.py, for labels, and caching.py, for results that are computed once.
"""
