"""The report and its figures.

Each figure is defined once in `figures/`, as a function from a result to a `Chart` of plain arrays. `sections/` lists
them for the page, where the scripts in `assets/` draw them with plotly, and `unweave.plot` for matplotlib.

Names stay text everywhere: the template escapes them, the scripts make only text nodes, and plotly, DataTables and
matplotlib get them escaped. The page's content security policy forbids any request.
"""
