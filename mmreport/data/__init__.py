"""Users' tables and files, and the bundled data sets."""

from mmreport.data.datasets import dataset
from mmreport.data.reading import read_table

__all__ = ["dataset", "read_table"]
