#!/bin/bash
set -eu
cat > /usr/local/bin/commonest <<'SCRIPT'
#!/bin/sh
tr -cs 'A-Za-z' '\n' < "$1" | tr 'A-Z' 'a-z' | sort | uniq -c | sort -rn | awk 'NR == 1 { print $2 }'
SCRIPT
chmod +x /usr/local/bin/commonest
commonest poem.txt > answer.txt
