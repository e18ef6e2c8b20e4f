  virtualIP:
    provider: Keepalived
