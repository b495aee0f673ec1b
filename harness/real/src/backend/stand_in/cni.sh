#!/bin/sh
# A pod network from the reference plugins. NODES has a line for each node: its name, pod range and address.
file=/config/10-fleet-twin-$NAME.conflist

routes() {
  echo "$NODES" | while read -r name range address; do
    [ -z "$range" ] || [ "$name" = "$NODE" ] || ip route "$1" "$range" via "$address"
  done
}

configure() {
  range=$(echo "$NODES" | awk -v node="$NODE" '$1 == node { print $2 }')
  [ -n "$range" ] || return
  plugin='"type": "bridge", "bridge": "fleet-twin0", "isGateway": true, "hairpinMode": true'
  # kind's own images have ptp, and no bridge.
  if [ -e /plugins/ptp ] && [ ! -e /plugins/bridge ]; then plugin='"type": "ptp"'; fi
  addresses='{"type": "host-local", "subnet": "'$range'", "routes": [{"dst": "0.0.0.0/0"}]}'
  routes replace
  ip link set fleet-twin0 up 2>/dev/null
  echo '{"cniVersion": "0.4.0", "name": "fleet-twin", "plugins": [{'"$plugin"', "ipMasq": true, "ipam": '"$addresses"'}]}' >"$file.new"
  mv "$file.new" "$file"
}

remove() {
  [ -e "$file" ] || return
  rm "$file"
  routes del
  ip link set fleet-twin0 down 2>/dev/null
}

# The keeper waits for the agent to end, which would write the file again.
if [ "$ROLE" = keeper ]; then trap 'sleep 2; remove; exit 0' TERM; else trap 'exit 0' TERM; fi
while true; do
  # A node that has a CNI, this or another, is left alone.
  if [ "$ROLE" = agent ] && [ -z "$(find /config -maxdepth 1 -name '*.conf' -o -name '*.conflist' -o -name '*.json')" ]; then
    configure
  fi
  sleep 1 &
  wait
done
