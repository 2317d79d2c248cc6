"""From a formula and a table to a response, fixed columns, random terms and a family."""

from mmreport.model.building import build_model
from mmreport.model.design import Design, RandomTerm
from mmreport.model.family import Family
from mmreport.model.record import Model
from mmreport.model.variables import Term, Variable

__all__ = ["Design", "Family", "Model", "RandomTerm", "Term", "Variable", "build_model"]
