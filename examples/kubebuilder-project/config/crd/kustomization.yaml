resources:
- bases/example.com_widgets.yaml
