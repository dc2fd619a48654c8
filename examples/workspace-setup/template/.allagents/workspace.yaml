repositories:
  - path: ./greeter
    description: A program that greets people
plugins:
  - house-style@team
clients:
  - copilot
