input: cat own.txt
assertions: [{type: equals, value: own}]
