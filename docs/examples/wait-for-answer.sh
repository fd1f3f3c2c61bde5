# Ends, and so wakes the agent, once someone has commented on the blocked issue.
set -o pipefail
issue=https://api.github.com/repos/acme/kite/issues/7

comments() {
  # Through stdin, so that the token is on no command line.
  echo "Authorization: Bearer $GITHUB_TOKEN" |
    curl --silent --show-error --fail --max-time 30 --header @- "$issue" | jq -e .comments
}

asked=$(comments) || exit 1
while sleep 300; do
  # A request that fails is no answer. The next one may work.
  if now=$(comments) && [ "$now" -gt "$asked" ]; then
    echo "acme/kite#7 has a new comment"
    exit 0
  fi
done
