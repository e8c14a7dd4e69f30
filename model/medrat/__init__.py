"""MedRAT (Hirsch, Dawidowicz and Tal, 2024), following its authors' code. It needs no pairs."""
