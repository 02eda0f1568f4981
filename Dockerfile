# Any image with Node 20.19 or later and util-linux's nsenter will do. Every other tool is the host's own, where it has one.
# For a host such as Talos, the image also needs flock, mount, umount, losetup, xargs and coreutils, as Debian's has them.
ARG BASE=node:lts-slim

FROM ${BASE} AS build
WORKDIR /src
COPY . .
# With node_modules for this platform in the context, the build needs no network.
RUN (node_modules/.bin/esbuild --version && node -r rollup -e 0) || npm ci --ignore-scripts
RUN node scripts/build.js && mkdir /opt/allocgc && cp -r dist package.json LICENSE /opt/allocgc

FROM ${BASE}
COPY --from=build /opt/allocgc /opt/allocgc
RUN ln -s /opt/allocgc/dist/cmd/allocgc/main.js /usr/local/bin/allocgc && nsenter --version && allocgc --version
ENTRYPOINT ["allocgc"]
CMD ["run"]
