"""Hits as pictures: contact sheets, notebook output and the parts of reports."""
