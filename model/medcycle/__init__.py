"""MedCycle (Hirsch, Dawidowicz and Tal, 2024). Equation numbers are the paper's.

`--set loss.cm=3` goes from the flag to a gradient in this order. Steps 1 to 6 are the same for
every setting of every method.

        in                           function            does
     1  harness/commands/sweep.py    sweep               puts the flags into a Request
     2  harness/sweep/start.py       start               has a Plan made, and runs it
     3  harness/plan/plan.py         make_plan           makes --set the top layer of settings
     4  harness/plan/settings.py     Layers.config       merges the layers, for one trial
     5  model/methods.py             build_config        checks them, and gives a typed config
     6  harness/trial/run.py         _train              builds the network with it, and trains
     7  model/medcycle/config.py     LossWeights         holds the weight as `config.loss["cm"]`
     8  model/medcycle/network.py    MedCycle.stages     puts the weights into an objective: Eq. 5
     9                               MedCycle.losses     calls each loss by its name
    10  model/medcycle/losses.py     cm                  is Eq. 1, and reads a `step.Step`
    11  model/training/loop.py       train_step          differentiates the weighted sum

`cues.py` and `cued_sentences.py` are our own addition. docs/method.md explains each switch.
"""
