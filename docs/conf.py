"""Sphinx settings. Build with `sphinx-build -W docs docs/_build`."""

project = "qelm_qiskit"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
html_theme = "furo"
html_title = project
html_show_copyright = False
exclude_patterns = ["_build"]
default_role = "code"
myst_heading_anchors = 3
autodoc_member_order = "bysource"
autodoc_typehints = "none"
# scikit-learn generates these methods, with links into its own manual.
autodoc_default_options = {"exclude-members": "set_score_request"}
napoleon_use_ivar = True
