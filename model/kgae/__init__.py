"""KGAE: Liu, You, Wu, Ge, Wang and Sun, 2021. Equation numbers are the paper's."""
