"""Turns the files of data sets into batches, in one direction.

Each step takes the last one's result and returns a new value. Read them in this order:

    step        start at                        gives
    readers/    index.read_data_sets            a DataSet: one table, with a row for each image
    corpus/     assembly.halved_corpus          a Corpus: all the data of a sweep, free of leaks
                or assembly.separate_corpus
                selection.select                a Selection: what one configuration trains on
    images/     pixel_cache.find_unreadable     its images, with the unreadable rows marked
                pixel_cache.training_pixels     their pixels, decoded once by decode.py
                features.backbone_inputs        those pixels, or a frozen backbone's features
    text/       tokens.Tokenizer                its reports and pseudo-reports as tokens
    prepare.py  prepare                         a Prepared: the plain arrays that a method gets
    streams.py  epoch_batches                   batches of tensors

The harness calls the first two steps. Planning a sweep needs only counts and fingerprints, so it
stops at the Selection. A trial goes on to `prepare`, which calls images/ and text/, and returns the
types of arrays.py. The method groups those arrays into streams, from which the loop draws batches.

Beside the pipeline:

    phantom.py  draws the synthetic data set, in place of a reader
    importing/  turns a hospital's export into a table that readers/ can read
    survey.py   describes a data set, for `medcycle data check`

Every step may use findings.py, for labels, and caching.py, for results that are computed once.
"""
