extends: [recommended-strict]
telemetry: "off"
rules:
  # The default response of each operation covers its refusals, and the open routes have none.
  operation-4xx-response: "off"
