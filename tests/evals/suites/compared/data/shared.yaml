assertions: [{name: polite, type: contains, value: please}]
