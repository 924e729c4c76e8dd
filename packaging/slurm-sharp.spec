# rpmbuild -ta slurm-sharp-VERSION.tar.gz [--define 'slurm_prefix DIR']
#     [--define 'slurm_source DIR'] [--nocheck]

%global slurm_header %{?slurm_prefix}%{!?slurm_prefix:/usr}/include/slurm/slurm_version.h
%global slurm_release %(n=$(awk '$2 == "SLURM_VERSION_NUMBER" { print $3 }' %{slurm_header}); printf '%%d.%%02d' $((${n:-0} / 65536)) $((${n:-0} / 256 - ${n:-0} / 65536 * 256)))
%global plugin_dir %{_libdir}/%{name}/slurm-%{slurm_release}
%{!?_unitdir:%global _unitdir /usr/lib/systemd/system}
%global steer_dir %{_libdir}/%{name}/steer
%global __provides_exclude_from ^(%{plugin_dir}|%{steer_dir})/
%if %{defined slurm_prefix}
%global __requires_exclude ^(libslurm|select_cons_tres)[.]so
%else
%global __requires_exclude ^select_cons_tres[.]so
%endif
%if %{defined slurm_prefix} || %{defined slurm_source}
%global __brp_check_rpaths %{nil}
%endif

Name:           slurm-sharp
Version:        0.3.0
Release:        1%{?dist}
Summary:        SHARP trees as a Slurm resource: commands and hook
License:        BSD-3-Clause
Source0:        %{name}-%{version}.tar.gz

BuildRequires:  gcc libunistring-devel make rdma-core-devel uthash-devel
BuildRequires:  pkgconfig(cmocka) pkgconfig(json-c) pkgconfig(libcurl) pkgconfig(libevent)
BuildRequires:  pkgconfig(munge) pkgconfig(openssl) pkgconfig(sqlite3)
%if %{undefined slurm_prefix}
BuildRequires:  slurm-devel
%endif
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}
Requires:       diffutils
Recommends:     munge

%description
slurm-sharp grants InfiniBand SHARP aggregation trees to Slurm jobs with their
allocation, limits them for each tenant, and takes them back.

This package belongs on every host. It has sharp_cmd, sharp_hello, the hook
that slurm.conf names, the watcher's unit, example settings and the guides.
It is tied to no Slurm release.

%package controller
Summary:        SHARP trees as a Slurm resource: all that a controller needs
Requires:       %{name}-daemon%{?_isa} = %{version}-%{release}
Requires:       %{name}-node%{?_isa} = %{version}-%{release}
Recommends:     %{name}-steer

%description controller
Brings all that Slurm's controller needs. It changes nothing for jobs;
"sharp_cmd setup" does.

%package node
Summary:        SHARP trees as a Slurm resource: all that a node needs
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires:       %{name}-plugin
Suggests:       %{name}-plugin-%{slurm_release}

%description node
Brings all that a compute or login node needs.

%package daemon
Summary:        SHARP trees as a Slurm resource: daemon
Requires:       %{name}%{?_isa} = %{version}-%{release}
Requires(post): systemd
Recommends:     infiniband-diags libibumad libibverbs librdmacm

%description daemon
sharp_am, of which a fabric needs one. The package does not start it.

%package soft
Summary:        SHARP trees as a Slurm resource: software switches
Requires:       %{name}-daemon%{?_isa} = %{version}-%{release}
Conflicts:      %{name}-daemon < 0.3.0

%description soft
sharp_an stands in for the switches under the driver "soft". It is for
rehearsals and tests; a real fabric does not need it.

%package plugin-%{slurm_release}
Summary:        SHARP trees as a Slurm resource: plugin for Slurm %{slurm_release}
Requires:       %{name}%{?_isa} >= %{version}-%{release}
Requires(post): /usr/sbin/update-alternatives
Requires(preun): /usr/sbin/update-alternatives
Provides:       %{name}-plugin

%description plugin-%{slurm_release}
The option --sharp and sharp_slurm, for the controller and every compute and
login node. It works with Slurm %{slurm_release} only, and installs beside the plugins
for other releases.

%if %{defined slurm_source}
%package steer
Summary:        SHARP trees as a Slurm resource: scheduler plugin
License:        GPL-2.0-or-later
Requires:       %{name}-plugin-%{slurm_release}%{?_isa} = %{version}-%{release}

%description steer
An optional wrapper around select/cons_tres, with which slurmctld chooses nodes
that have trees. It does nothing until PluginDir names it, and Slurm passes over
it unless it was built for exactly the installed version.
%endif

%package lab
Summary:        SHARP trees as a Slurm resource: private test cluster
Requires:       %{name}-soft = %{version}-%{release}
Requires:       %{name}-plugin hostname iproute munge util-linux
%if %{undefined slurm_prefix}
Requires:       slurm slurm-slurmctld slurm-slurmd
%endif

%description lab
sharp_lab runs a Slurm cluster with slurm-sharp in it on one machine, without
root or InfiniBand.

%package libs
Summary:        SHARP trees as a Slurm resource: library

%description libs
The library with which an application uses its job's grant.

%package devel
Summary:        SHARP trees as a Slurm resource: development files
Requires:       %{name}-libs%{?_isa} = %{version}-%{release}

%description devel
The library's headers, pkg-config file and manual.

%prep
%setup -q

%build
%configure --docdir=%{_docdir}/%{name} --with-systemdsystemunitdir=%{_unitdir} \
    %{?slurm_prefix:--with-slurm=%{slurm_prefix}} \
    %{?slurm_source:--with-slurm-source=%{slurm_source}}
# No run path for the system's own library directory
sed -i 's|^sys_lib_dlsearch_path_spec="|&%{_libdir} |' libtool
%make_build

%install
%make_install
find %{buildroot} -name '*.la' -delete
rm %{buildroot}%{_datadir}/%{name}/slurm-conf/*.service
# The plugin and sharp_slurm are reached through alternatives.
rm %{buildroot}%{_sbindir}/sharp_slurm
sed -i 's|/slurm-%{slurm_release}/|/|' %{buildroot}%{_datadir}/%{name}/slurm-conf/plugstack.conf
# Slurm stops if a directory of PluginDir is missing, so this one outlives the scheduler plugin.
mkdir -p %{buildroot}%{steer_dir}

%check
%make_build check

# Nothing starts before it has settings; what runs is restarted after an upgrade.
%post daemon
systemd-sysusers slurm-sharp.conf

%preun daemon
[ $1 -gt 0 ] || systemctl --quiet disable --now slurm-sharp-am.service || :

%posttrans daemon
[ ! -d /run/systemd/system ] || { systemctl daemon-reload && systemctl try-restart slurm-sharp-am.service; } || :
if [ ! -e %{_sbindir}/sharp_an ] && [ -L /etc/systemd/system/multi-user.target.wants/slurm-sharp-an.service ]; then
    echo "Warning: slurm-sharp-an is enabled, but sharp_an is not installed." >&2
    echo "Driver soft needs the package slurm-sharp-soft." >&2
fi

%preun soft
[ $1 -gt 0 ] || systemctl --quiet disable --now slurm-sharp-an.service || :

%posttrans soft
[ ! -d /run/systemd/system ] || { systemctl daemon-reload && systemctl try-restart slurm-sharp-an.service; } || :

%preun
[ $1 -gt 0 ] || systemctl --quiet disable --now slurm-sharp-watch.service || :
if [ $1 -eq 0 ] && grep -qsi '^[^#]*logSlurmctld.*sharp_hook' /etc/slurm/slurm.conf; then
    echo "Warning: /etc/slurm/slurm.conf still names sharp_hook." >&2
    echo "No job will start until you take those lines out and restart slurmctld." >&2
fi

# The oldest release wins, so that the next one's plugin can be installed ahead of Slurm.
%post plugin-%{slurm_release}
update-alternatives --install %{_sbindir}/sharp_slurm sharp_slurm %{plugin_dir}/sharp_slurm \
    $((10000 - $(echo %{slurm_release} | tr -d .))) \
    --slave %{_libdir}/%{name}/spank_sharp.so spank_sharp.so %{plugin_dir}/spank_sharp.so

%preun plugin-%{slurm_release}
if [ $1 -eq 0 ]; then
    update-alternatives --remove sharp_slurm %{plugin_dir}/sharp_slurm
    [ ! -d /run/systemd/system ] || [ ! -e %{_sbindir}/sharp_slurm ] ||
        systemctl try-restart slurm-sharp-watch.service || :
fi

%posttrans plugin-%{slurm_release}
[ ! -d /run/systemd/system ] || { systemctl daemon-reload && systemctl try-restart slurm-sharp-watch.service; } || :

%post -p /sbin/ldconfig
%postun -p /sbin/ldconfig
%post libs -p /sbin/ldconfig
%postun libs -p /sbin/ldconfig

%files
%doc %{_docdir}/%{name}
%{_bindir}/sharp_[!l]*
%{_sbindir}/sharp_hook
%{_unitdir}/slurm-sharp-watch.service
%{_prefix}/lib/tmpfiles.d/slurm-sharp.conf
%{_datadir}/bash-completion/completions/*
%{_libdir}/libnccl-profiler-slurm-sharp.so
%dir %{_libdir}/%{name}
%dir %{steer_dir}
%dir %{_datadir}/%{name}
%{_datadir}/%{name}/*.*
%{_datadir}/%{name}/slurm-conf
%{_mandir}/man1/sharp_[!l]*
%{_mandir}/man5/sharp_slurm.conf.5*
%{_mandir}/man7/*
%{_mandir}/man8/sharp_hook.8*
%{_mandir}/man8/sharp_slurm.8*
%{_mandir}/man8/spank_sharp.8*

%files controller

%files node

%files daemon
%{_sbindir}/sharp_am
%{_sbindir}/sharp_discover
%{_unitdir}/slurm-sharp-am.service
%{_prefix}/lib/sysusers.d/slurm-sharp.conf
%{_mandir}/man5/sharp_am.cfg.5*
%{_mandir}/man8/sharp_am.8*
%{_mandir}/man8/sharp_discover.8*

%files soft
%{_sbindir}/sharp_an
%{_unitdir}/slurm-sharp-an.service
%{_mandir}/man8/sharp_an.8*

%files plugin-%{slurm_release}
%dir %{_libdir}/%{name}
%dir %{steer_dir}
%{plugin_dir}

%if %{defined slurm_source}
%files steer
%license steer/COPYING
%{steer_dir}/*
%endif

%files lab
%{_bindir}/sharp_lab
%{_datadir}/%{name}/lab
%{_mandir}/man1/sharp_lab.1*

%files libs
%license LICENSE
%{_libdir}/lib*.so.*
%dir %{_libdir}/%{name}
%dir %{_libdir}/%{name}/sharp
%dir %{_libdir}/%{name}/sharp/lib
%{_libdir}/%{name}/sharp/lib/lib*.so.*

%files devel
%{_includedir}/%{name}
%{_libdir}/lib[!n]*.so
%{_libdir}/%{name}/sharp/include
%{_libdir}/%{name}/sharp/lib/lib*.so
%{_libdir}/pkgconfig/*.pc
%{_mandir}/man3/*
