project = "priorbounds"
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "py:obj"
autodoc_member_order = "bysource"
autodoc_typehints = "none"
myst_heading_anchors = 2
