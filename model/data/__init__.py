"""Turns the files of data sets into batches, in one direction.

An image goes through these steps, in this order. Paths that start with model/ lie outside this
folder.

       in                           function               gives
    1  readers/index.py             read_data_sets         a DataSet: a table, a row for each image
    2  corpus/assembly.py           halved_corpus          a Corpus: a sweep's data, free of leaks
                                    or separate_corpus
    3  corpus/selection.py          select                 a Selection: what one trial trains on
    4  prepare.py                   prepare                a Prepared (arrays.py), by calling:
         images/pixel_cache.py      training_pixels        a PixelCache, whose `_fill` calls:
           images/decode.py         decode                 one file's pixels, grey and square
         images/features.py         backbone_inputs        the pixels, or a frozen backbone's output
         text/tokens.py             Tokenizer              reports and pseudo-reports as tokens
           text/recombination.py    Recombiner             more reports, if the method asks
    5  model/interface/method.py    DecoderMethod.prepare  the method's streams, by calling:
         model/medcycle/network.py  MedCycle.streams       Streams: arrays with rows in common
    6  model/training/loop.py       train                  each step's batch, by calling:
         streams.py                 epoch_batches          batches of tensors
    7  model/medcycle/network.py    MedCycle.losses        the batch to a Step (step.py), whose
                                    and encode_images      `z_i` gives its images to the backbone
    8  model/networks/backbone.py   Backbone.forward       patch vectors, after any augmentation

`read_corpus` in harness/plan/data_flags.py calls steps 1 and 2. Planning a sweep stops at step 3.
The sweep then fills the caches of step 4, and notes unreadable images. Each trial starts at step 3,
and `_train` in harness/trial/run.py calls steps 4 to 6. A frozen backbone has done its work in
step 4, so step 8 passes its features on.

Beside the pipeline:

    phantom.py  draws the synthetic data set, in place of a reader
    importing/  turns a hospital's export into a table that readers/ can read
    survey.py   describes a data set, for `medcycle data check`

Every step may use findings.py, for labels, and caching.py, for results that are computed once.
One import goes against the order: Open-i lists no views, so its reader uses images/views.py.
"""
