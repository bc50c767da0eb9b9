namespace: widgets-system
namePrefix: widgets-
resources:
- ../crd
