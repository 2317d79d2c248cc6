"""The errors and warnings that mmreport raises."""


class ModelError(ValueError):
    """The formula or an option describes a model that cannot be fitted. The text names the cause and the remedy."""


class DataError(ValueError):
    """The table or file cannot be used as it is. The text names the cause and the remedy."""


class RenderError(RuntimeError):
    """A page could not be rendered. Any earlier output is left as it was."""


class ConvergenceWarning(UserWarning):
    """A fit did not reach a certified maximum of the likelihood."""
