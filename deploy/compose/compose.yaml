# A log, a witness, a runner and a gateway on one machine. Run init.sh first; see ../README.md.
# Each key is made in its owner's volume and never leaves it.
name: hoplog

x-hoplog: &hoplog
  image: ${HOPLOG_IMAGE:-localhost/hoplog}
  pull_policy: never
  read_only: true
  cap_drop: [ALL]
  security_opt: [no-new-privileges]
  pids_limit: 512
  restart: unless-stopped
  stop_grace_period: 45s

services:
  witness:
    <<: *hoplog
    command: witness serve --key witness.key --log /public/log.pub --state state --listen :7381 --allow-plain-http
    volumes: ["witness:/data", "./public:/public:ro,z"]
    networks: [witnessing]

  log:
    <<: *hoplog
    command: >-
      log serve --key log.key --trust /public/trust.policy --recorders /public/recorders
      --storage=${HOPLOG_STORAGE:-} --listen :7380 --allow-plain-http
    environment:
      AWS_ENDPOINT_URL: http://s3:8333
      AWS_ACCESS_KEY_ID: hoplog
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-}
      HOPLOG_MYSQL_DSN: hoplog:${MARIADB_PASSWORD:-}@tcp(mariadb:3306)/log
    volumes: ["log:/data", "./public:/public:ro,z"]
    networks: [front, witnessing, storage]
    ports: ["127.0.0.1:7380:7380"]
    depends_on:
      s3: {condition: service_healthy, required: false}
      mariadb: {condition: service_healthy, required: false}

  # It is given no Podman socket, which would hand it the machine and the log's
  # key. So it cannot start sandboxes, and its runs are recorded as not isolated.
  runner:
    <<: *hoplog
    command: serve --no-isolation --trust /public/trust.policy --listen :7390 --allow-plain-http
    environment:
      HOPLOG_LOG: http://log:7380
    volumes: ["runner:/data", "./public:/public:ro,z"]
    tmpfs: ["/tmp:mode=1777"]
    networks: [front]
    ports: ["127.0.0.1:7390:7390"]
    depends_on: [log, witness]

  gateway:
    <<: *hoplog
    command: >-
      gateway --policy /public/policy.yaml --model ${GATEWAY_MODEL:-https://api.openai.com/v1} --out bundles
      --trust /public/trust.policy --listen :7391 --allow-plain-http --url http://127.0.0.1:7391
    environment:
      HOPLOG_LOG: http://log:7380
    # The models' keys, such as OPENAI_API_KEY.
    env_file: [{path: gateway.env, required: false}]
    volumes:
      - gateway:/data
      - ./public:/public:ro,z
      - ${CA_BUNDLE:-/etc/ssl/certs/ca-certificates.crt}:/etc/ssl/certs/ca-certificates.crt:ro
    tmpfs: ["/tmp:mode=1777"]
    networks: [front]
    ports: ["127.0.0.1:7391:7391"]
    stop_grace_period: 180s
    depends_on: [log, witness]

  s3:
    profiles: [s3]
    image: chrislusf/seaweedfs:4.18
    command: server -dir=/data -ip=127.0.0.1 -master.telemetry=false -volume.max=0 -s3 -s3.ip.bind=0.0.0.0 -s3.port.iceberg=0
    environment:
      AWS_ACCESS_KEY_ID: hoplog
      AWS_SECRET_ACCESS_KEY: ${S3_SECRET:-}
    healthcheck:
      # It also makes the bucket, the first time.
      test: >-
        shell() { echo "$$1" | weed shell -master=127.0.0.1:9333; };
        shell s3.bucket.list | grep -qw evidence || { shell 's3.bucket.create -name evidence'; false; }
      interval: 10s
      retries: 12
    security_opt: [no-new-privileges]
    restart: unless-stopped
    volumes: ["s3:/data"]
    networks: [storage]

  mariadb:
    profiles: [s3]
    image: mariadb:10.11
    environment:
      MARIADB_RANDOM_ROOT_PASSWORD: "yes"
      MARIADB_DATABASE: log
      MARIADB_USER: hoplog
      MARIADB_PASSWORD: ${MARIADB_PASSWORD:-}
    healthcheck:
      test: [CMD, healthcheck.sh, --connect, --innodb_initialized]
      interval: 10s
      retries: 12
    security_opt: [no-new-privileges]
    restart: unless-stopped
    volumes: ["mariadb:/var/lib/mysql"]
    networks: [storage]

networks:
  front:
  witnessing: {internal: true}
  storage: {internal: true}

volumes:
  witness:
  log:
  runner:
  gateway:
  s3:
  mariadb:
