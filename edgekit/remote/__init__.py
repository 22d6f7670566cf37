"""Benching and deploying on other machines: transports, provisioning and releases."""
