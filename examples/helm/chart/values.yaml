image: registry.example.com/cache-operator
replicas: 1

crdshift:
  # Overrides the image that the hook was generated with.
  image: ""
