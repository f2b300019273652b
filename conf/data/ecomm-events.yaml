name: ecomm-events
