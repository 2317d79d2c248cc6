"""mmreport in JupyterLab: the widgets, which run in a kernel, and the routes that the extension calls."""
