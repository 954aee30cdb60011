"""From derivation files to a folder of modules and appendices.

`layout` finds the documents. `product` derives and checks one file, in a worker,
unless the `cache` has it. `driver` joins the products into files, and `output` compares those
with the folder, or writes all of them.
"""
