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
    (a method)  MedCycle.streams                Streams: the arrays whose rows belong together
    streams.py  epoch_batches                   batches of tensors

MedCycle is in model/medcycle/network.py. Its batches go to `train` in model/training/loop.py, which
moves them to the device. Their images are still whole grey pictures: `Backbone.forward` in
model/networks/backbone.py crops, augments and normalises them.

The harness calls readers/ and corpus/ to plan a sweep. It then fills the caches of images/ and
text/, so that trials find most of that work done. Each trial calls `prepare`, which returns the
types of arrays.py. `DecoderMethod.prepare` in model/interface/method.py hands them to `streams`.

Beside the pipeline:

    phantom.py  draws the synthetic data set, in place of a reader
    importing/  turns a hospital's export into a table that readers/ can read
    survey.py   describes a data set, for `medcycle data check`

Every step may use findings.py, for labels, and caching.py, for results that are computed once.
One import goes against the order: Open-i lists no views, so its reader uses images/views.py.
"""
