"""A metric: the number of words in a report, of which fewer count as better.

medcycle sweep --space ablation_losses --plugin examples/metric.py
"""

import medcycle


@medcycle.metric(lower_is_better=True)
def word_count(predictions, references):
    return [sum(word != "." for word in report.split()) for report in predictions]
