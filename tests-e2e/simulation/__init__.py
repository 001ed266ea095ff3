"""A seeded simulation of a bank that mixes every feature, judged against guarantees 9 to 14.

`actions` are what customers, staff and counterparties do, through the public interfaces alone.
`checks` judge the resulting history, and import nothing from the product. `run` joins the two.
"""
