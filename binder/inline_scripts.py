"""Run as each kernel starts. Binder serves Jupyter under a prefix, and Panel looks for its scripts at the
root of the host, so they must travel with each notebook's output.
"""

import holoviews as hv
import panel as pn

hv.extension.inline = pn.config.inline = True
pn.config.notebook_resources = "cdn"
