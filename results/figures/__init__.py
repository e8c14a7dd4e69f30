"""The figures, and the colours of their rows, which MLflow's charts use too."""

# Okabe and Ito's, then Tol's: both suit colour-blind readers.
COLOURS = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#e69f00",
    "#56b4e9",
    "#000000",
    "#882255",
    "#999933",
    "#332288",
)
GREY = "#777777"
