import sys

greeting = f"Hello, {sys.argv[1]}!"
print(greeting)
