"""The admin port: probes and metrics, the API, and the console's pages.

`gate` admits each request and says who sent it; `access` and `reach` say what they may do. Each subject of
the API is a router. The pages are JavaScript modules in `static/` that use only that API.
"""
