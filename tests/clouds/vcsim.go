// VMware's simulator as a stand, with the controls that stand.py describes. Each request is also held against govmomi's
// types, since the simulator, unlike vCenter, passes over unknown elements and takes any order.
package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"

	"github.com/vmware/govmomi"
	"github.com/vmware/govmomi/find"
	"github.com/vmware/govmomi/object"
	"github.com/vmware/govmomi/simulator"
	"github.com/vmware/govmomi/vim25/methods"
	"github.com/vmware/govmomi/vim25/mo"
	"github.com/vmware/govmomi/vim25/soap"
	"github.com/vmware/govmomi/vim25/types"
	"github.com/vmware/govmomi/vim25/xml"
)

const password = "hunter2 &=%<é"

type fields = map[string]interface{}

var (
	ctx        = context.Background()
	lock       sync.Mutex
	violations = []string{}
	isFull     bool
	fails      bool
	addresses  int
	hidden     string
)

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

// The template, whose clones can fail. This release of the simulator would allow two of one name.
type template struct{ simulator.VirtualMachine }

func (vm *template) CloneVMTask(c *simulator.Context, req *types.CloneVM_Task) soap.HasFault {
	var fault types.BaseMethodFault
	switch folder := simulator.Map.Get(req.Folder).(*simulator.Folder); {
	case isFull:
		fault = &types.InsufficientStorageSpace{}
	case fails:
		fault = &types.CannotCreateFile{}
	case simulator.Map.FindByName(req.Name, folder.ChildEntity) != nil:
		fault = &types.DuplicateName{Name: req.Name, Object: req.Folder}
	default:
		// The clone would share the template's devices.
		defer func(devices []byte) { vm.Config.Hardware.Device = thaw(devices) }(freeze(vm.Config.Hardware.Device))
		return vm.VirtualMachine.CloneVMTask(c, req)
	}
	task := simulator.CreateTask(vm, "cloneVm", func(*simulator.Task) (types.AnyType, types.BaseMethodFault) { return nil, fault })
	reference := task.Run()
	if _, isFailure := fault.(*types.CannotCreateFile); isFailure {
		task.Info.Error.LocalizedMessage = "the disk caught fire"
	}
	return &methods.CloneVM_TaskBody{Res: &types.CloneVM_TaskResponse{Returnval: reference}}
}

func freeze(devices []types.BaseVirtualDevice) []byte {
	return must(xml.Marshal(types.ArrayOfVirtualDevice{VirtualDevice: devices}))
}

func thaw(text []byte) []types.BaseVirtualDevice {
	var all types.ArrayOfVirtualDevice
	decoder := xml.NewDecoder(bytes.NewReader(text))
	decoder.TypeFunc = types.TypeFunc()
	check(decoder.Decode(&all))
	return all.VirtualDevice
}

// The elements inside the call, in their order.
func outline(text []byte, skip int) string {
	var names []string
	for decoder := xml.NewDecoder(bytes.NewReader(text)); ; {
		token, err := decoder.Token()
		if err != nil {
			return strings.Join(names[skip:], " ")
		}
		if start, ok := token.(xml.StartElement); ok {
			names = append(names, start.Name.Local)
		}
	}
}

func validate(body []byte) {
	method := must(simulator.UnmarshalBody(types.TypeFunc(), body))
	if sent, known := outline(body, 3), outline(must(xml.Marshal(method.Body)), 1); sent != known {
		violations = append(violations, fmt.Sprintf("%s has the elements\n%s\nand govmomi writes\n%s", method.Name, sent, known))
	}
}

func decoded(vm mo.VirtualMachine, key string) string {
	for _, option := range vm.Config.ExtraConfig {
		if option := option.GetOptionValue(); option.Key == key {
			text := must(base64.StdEncoding.DecodeString(option.Value.(string)))
			if reader, err := gzip.NewReader(bytes.NewReader(text)); err == nil {
				text = must(io.ReadAll(reader))
			}
			return string(text)
		}
	}
	return ""
}

type stand struct {
	front  string
	client *govmomi.Client
	finder *find.Finder
	volume string
}

func (s *stand) vms() (all []mo.VirtualMachine) {
	found, _ := s.finder.VirtualMachineList(ctx, "/DC0/vm/kubernetes/*")
	for _, vm := range found {
		var read mo.VirtualMachine
		check(vm.Properties(ctx, vm.Reference(), []string{"name", "config", "runtime", "guest"}, &read))
		all = append(all, read)
	}
	return all
}

// VMware Tools would report an address.
func (s *stand) boot() {
	for _, vm := range s.vms() {
		if vm.Runtime.PowerState == "poweredOn" && vm.Guest.IpAddress == "" {
			addresses++
			address := &types.OptionValue{Key: "SET.guest.ipAddress", Value: fmt.Sprintf("10.9.%d.%d", addresses/250, addresses%250+1)}
			spec := types.VirtualMachineConfigSpec{ExtraConfig: []types.BaseOptionValue{address}}
			wait(object.NewVirtualMachine(s.client.Client, vm.Self).Reconfigure(ctx, spec))
		}
	}
}

func wait(task *object.Task, err error) { check(must(task, err).Wait(ctx)) }

func (s *stand) state() fields {
	vms, parts := []fields{}, []string{}
	for _, vm := range s.vms() {
		devices := object.VirtualDeviceList(vm.Config.Hardware.Device)
		vms = append(vms, fields{
			"name": vm.Name, "id": vm.Config.Uuid, "running": vm.Runtime.PowerState == "poweredOn",
			"cpus": vm.Config.Hardware.NumCPU, "memoryMiB": vm.Config.Hardware.MemoryMB,
			"diskGiB":  devices.SelectByType((*types.VirtualDisk)(nil))[0].(*types.VirtualDisk).CapacityInKB >> 20,
			"adapters": len(devices.SelectByType((*types.VirtualEthernetCard)(nil))),
			"userData": decoded(vm, "guestinfo.userdata"), "metadata": decoded(vm, "guestinfo.metadata"),
		})
	}
	_, err := os.Stat(s.volume)
	return fields{"vms": vms, "parts": parts, "hasVolume": err == nil}
}

func (s *stand) control(verb, name string) fields {
	vm := func() *object.VirtualMachine { return must(s.finder.VirtualMachine(ctx, "/DC0/vm/kubernetes/"+name)) }
	switch verb {
	case "setup":
		return fields{
			"secret": fields{"username": "admin", "password": password}, "wrongSecret": fields{"username": "admin", "password": "hunter2-wrong"},
			"variables": fields{
				"VSPHERE_SERVER": s.front, "VSPHERE_DATACENTER": "DC0", "VSPHERE_TEMPLATE": "DC0_C0_RP0_VM0",
				"VSPHERE_FOLDER": "kubernetes", "VSPHERE_RESOURCE_POOL": "DC0_C0", "VSPHERE_DATASTORE": "LocalDS_0",
				"VSPHERE_NETWORK": "DC0_DVPG0",
			},
		}
	case "state":
		return s.state()
	case "destroy":
		_ = must(vm().PowerOff(ctx)).Wait(ctx)
		wait(vm().Destroy(ctx))
	case "stop":
		wait(vm().PowerOff(ctx))
	case "plant":
		source, folder := must(s.finder.VirtualMachine(ctx, "/DC0/vm/DC0_H0_VM0")), must(s.finder.Folder(ctx, "/DC0/vm/kubernetes"))
		wait(source.Clone(ctx, folder, name, types.VirtualMachineCloneSpec{}))
		wait(vm().PowerOn(ctx))
	case "attach":
		devices, store := must(vm().Device(ctx)), must(s.finder.Datastore(ctx, "/DC0/datastore/LocalDS_0"))
		disk := devices.CreateDisk(must(devices.FindDiskController("")), store.Reference(), store.Path("volume.vmdk"))
		disk.CapacityInKB = 1024
		check(vm().AddDevice(ctx, disk))
		s.volume = filepath.Join(simulator.Map.Get(store.Reference()).(*simulator.Datastore).Info.GetDatastoreInfo().Url, "volume.vmdk")
	case "expire":
		var manager mo.SessionManager
		check(s.client.RetrieveOne(ctx, *s.client.ServiceContent.SessionManager, nil, &manager))
		for _, session := range manager.SessionList {
			if session.Key != manager.CurrentSession.Key {
				check(s.client.SessionManager.TerminateSession(ctx, []string{session.Key}))
			}
		}
	case "quota":
		isFull = name == "full"
	case "creations":
		fails = name == "fail"
	case "hide":
		hidden = name
	}
	return fields{}
}

// An account without rights finds nothing, and a VM whose storage is away has no configuration.
func hide(body []byte) []byte {
	switch hidden {
	case "rights":
		return regexp.MustCompile(`(<uuid>|<inventoryPath>)[^<]*`).ReplaceAll(body, []byte("${1}nothing"))
	case "storage":
		return regexp.MustCompile(`<pathSet>config[^<]*</pathSet>`).ReplaceAll(body, nil)
	}
	return body
}

func main() {
	model := simulator.VPX()
	check(model.Create())
	model.Service.Listen = &url.URL{User: url.UserPassword("admin", password)}
	server := model.Service.NewServer()
	s := &stand{front: os.Args[1], client: must(govmomi.NewClient(ctx, server.URL, false))}
	s.finder = find.NewFinder(s.client.Client)
	must(must(s.finder.Folder(ctx, "/DC0/vm")).CreateFolder(ctx, "kubernetes"))
	source := must(s.finder.VirtualMachine(ctx, "/DC0/vm/DC0_C0_RP0_VM0"))
	wait(source.PowerOff(ctx))
	check(source.MarkAsTemplate(ctx))
	simulator.Map.Put(&template{*simulator.Map.Get(source.Reference()).(*simulator.VirtualMachine)})

	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	fmt.Println("listening on", listener.Addr().(*net.TCPAddr).Port)
	log.Fatal(http.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		lock.Lock()
		defer lock.Unlock()
		if strings.HasPrefix(r.URL.Path, "/control/") {
			result := s.control(strings.TrimPrefix(r.URL.Path, "/control/"), r.URL.Query().Get("name"))
			result["violations"] = violations
			check(json.NewEncoder(w).Encode(result))
			return
		}
		body := must(io.ReadAll(r.Body))
		validate(body)
		r.Body = io.NopCloser(bytes.NewReader(hide(body)))
		model.Service.ServeSDK(w, r)
		if bytes.Contains(body, []byte("<PowerOnVM_Task")) {
			s.boot()
		}
	})))
}
