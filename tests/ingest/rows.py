"""Rows for `tests.storage.lab.HEADER`."""

A, B, C = "A,2,1,700,10,50", "B,3,1,800,20,70", "C,4,2,900,30,95"


def drop_names(*lines):
    return [line.partition(",")[2] for line in lines]
