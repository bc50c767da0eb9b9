apiVersion: v2
name: cache-operator
description: An example operator whose release 2.0.0 changes its CRD in place
version: 2.0.0
