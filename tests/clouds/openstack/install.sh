#!/bin/bash
# Usage: install.sh FRONT
#
# Inside a lab host of the system "openstack": configures and starts Keystone, Glance, Placement, Neutron, Cinder and
# Nova, with fakes in the place of the hypervisor, the switch and the storage. Public endpoints lie under the URL FRONT,
# followed by their port. Pages are short, so that lists have several.
set -euo pipefail
[[ $(uname -n) == host[0-9]* && -x /usr/local/sbin/lab-init ]] || { echo "this runs only in a lab host" >&2; exit 1; }
front=$1
here=$(cd "$(dirname "$0")" && pwd)
export PYTHONPATH=$here:$here/.. PYTHONWARNINGS=ignore
local=http://127.0.0.1

start() { systemd-run --quiet --unit "lab-$1" --setenv PYTHONPATH --setenv PYTHONWARNINGS "${@:2}"; }
start_python() { start "$1" python3 -c "import sys; from $2 import main; sys.exit(main())" "${@:3}"; }
start_wsgi() {
  start "$1" uwsgi_python3 --http-socket ":$2" --wsgi-file "/usr/bin/$3" --threads 4 --add-header 'Connection: close' \
    --buffer-size 65535 --disable-logging --die-on-term
}

# account SECTION: how one service calls another.
account() {
  printf '%s\n' "[$1]" auth_type=password "auth_url=$local:5000/v3" "www_authenticate_uri=$local:5000/v3" \
    username=admin password=admin project_name=admin user_domain_id=default project_domain_id=default \
    service_token_roles=admin token_cache_time=-1
}

# configure SERVICE FILE [SECTION...]: the rest of the file is read from standard input.
configure() {
  local section
  {
    printf '%s\n' '[DEFAULT]' transport_url=rabbit://guest:guest@127.0.0.1/ use_stderr=true "state_path=/var/lib/$1"
    cat
    printf '%s\n' '[database]' "connection=mysql+pymysql://lab@127.0.0.1/$1" '[oslo_concurrency]' lock_path=/run/lock
    for section in "${@:3}"; do account "$section"; done
  } >"/etc/$1/$2"
}

printf '[mysqld]\ninnodb_flush_log_at_trx_commit=0\ninnodb_use_native_aio=0\nmax_connections=500\n' >/etc/mysql/conf.d/lab.cnf
systemctl start mariadb
systemctl start --no-block rabbitmq-server
for database in keystone glance placement neutron cinder nova nova_api nova_cell0; do
  mariadb -e "create database $database character set utf8"
done
mariadb -e "create user lab@localhost; grant all on *.* to lab@localhost"

configure keystone keystone.conf <<<$'[identity]\npassword_hash_rounds=4\n[cache]\nenabled=true\nbackend=oslo_cache.dict'
configure placement placement.conf keystone_authtoken <<<$'[placement_database]\nconnection=mysql+pymysql://lab@127.0.0.1/placement'
configure glance glance-api.conf keystone_authtoken <<END
workers=1
[paste_deploy]
flavor=keystone
[glance_store]
filesystem_store_datadir=/var/lib/glance/images
END
configure neutron neutron.conf keystone_authtoken <<END
core_plugin=ml2
service_plugins=router
api_workers=1
rpc_workers=1
rpc_state_report_workers=0
pagination_max_limit=3
notify_nova_on_port_status_changes=false
notify_nova_on_port_data_changes=false
dhcp_agent_notification=false
[ml2]
type_drivers=local
tenant_network_types=local
mechanism_drivers=lab
extension_drivers=port_security
END
configure cinder cinder.conf keystone_authtoken nova <<END
osapi_volume_workers=1
enabled_backends=lab
glance_api_servers=$local:9292
[lab]
volume_driver=fakes_cinder.Storage
END
configure nova nova.conf keystone_authtoken placement neutron service_user <<END
compute_driver=fake.FakeDriver
enabled_apis=osapi_compute
osapi_compute_workers=1
[api]
max_limit=2
[api_database]
connection=mysql+pymysql://lab@127.0.0.1/nova_api
[cinder]
catalog_info=volumev3::internalURL
[compute]
consecutive_build_service_disable_threshold=0
[conductor]
workers=1
[scheduler]
workers=1
[service_user]
send_service_user_token=true
[vnc]
enabled=false
END
# Neutron finds its drivers by entry points.
mkdir -p "$here/lab-1.dist-info"
printf 'Name: lab\nVersion: 1\n' >"$here/lab-1.dist-info/METADATA"
printf '[neutron.ml2.mechanism_drivers]\nlab = fakes_neutron:Switch\n' >"$here/lab-1.dist-info/entry_points.txt"

{
  neutron-db-manage --config-file /etc/neutron/neutron.conf upgrade heads
  cinder-manage db sync
  glance-manage db sync
} >/dev/null &
keystone-manage db_sync
keystone-manage fernet_setup --keystone-user keystone --keystone-group keystone
keystone-manage bootstrap --bootstrap-password admin --bootstrap-region-id lab \
  --bootstrap-internal-url "$local:5000/v3" --bootstrap-admin-url "$local:5000/v3" --bootstrap-public-url "$front/5000/v3"
start_wsgi keystone 5000 keystone-wsgi-public
placement-manage db sync
nova-manage api_db sync
nova-manage cell_v2 map_cell0 --database_connection mysql+pymysql://lab@127.0.0.1/nova_cell0
nova-manage cell_v2 create_cell --name one
nova-manage db sync
wait $!
systemctl start rabbitmq-server
python3 "$here/populate.py" catalogue "$front"

start_wsgi placement 8778 placement-api
start neutron neutron-server --config-file /etc/neutron/neutron.conf
start_python glance glance.cmd.api --config-file /etc/glance/glance-api.conf
for service in api scheduler volume; do
  start_python "cinder-$service" "cinder.cmd.$service" --config-file /etc/cinder/cinder.conf
done
for service in api conductor scheduler; do
  start_python "nova-$service" "nova.cmd.$service" --config-file /etc/nova/nova.conf
done
start_python nova-compute fakes_nova --config-file /etc/nova/nova.conf
python3 "$here/populate.py" project "$front"
start control python3 "$here/control.py" "$front"
