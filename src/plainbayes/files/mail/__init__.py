"""Mail, as rows of text.

paths ─boxes─▶ messages ─mime─▶ fields and parts ─rows─▶ cells
"""
