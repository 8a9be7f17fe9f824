package rest

import (
	"encoding/xml"
	"fmt"
	"net"
	"runtime"
	"strconv"

	"github.com/steledb/stele/internal/wire/hbase"
)

// restVersion is that of the gateway's interface.
const restVersion = "0.0.3"

type versionModel struct {
	XMLName xml.Name `xml:"Version" json:"-"`
	REST    string   `xml:"REST,attr" json:"REST" pb:"1"`
	JVM     string   `xml:"JVM,attr" json:"JVM" pb:"2"`
	OS      string   `xml:"OS,attr" json:"OS" pb:"3"`
	Server  string   `xml:"Server,attr" json:"Server" pb:"4"`
	Jersey  string   `xml:"Jersey,attr" json:"Jersey" pb:"5"`
}

func (v versionModel) String() string {
	return fmt.Sprintf("rest %s [JVM: %s] [OS: %s] [Server: %s] [Jersey: %s]\n", v.REST, v.JVM, v.OS, v.Server, v.Jersey)
}

func (r *request) version() error {
	return r.send(versionModel{REST: restVersion, JVM: "none", OS: runtime.GOOS + " " + runtime.GOARCH, Server: "Stele", Jersey: "none"})
}

type clusterVersion struct {
	XMLName xml.Name `xml:"ClusterVersion" json:"-"`
	Version string   `xml:"Version,attr"`
}

func (v clusterVersion) String() string { return v.Version }

func (r *request) clusterVersion() error { return r.send(clusterVersion{Version: hbase.Version}) }

// location is where every region is said to be, since any node serves any of them.
func (r *request) location() string {
	return net.JoinHostPort(r.server.config.Host, strconv.Itoa(r.server.config.Port))
}

type tableInfo struct {
	XMLName xml.Name      `xml:"TableInfo" json:"-"`
	Name    string        `xml:"name,attr" json:"name" pb:"1"`
	Regions []regionModel `xml:"Region" json:"Region" pb:"2"`
}

type regionModel struct {
	Name     string `xml:"name,attr" json:"name" pb:"1"`
	StartKey blob   `xml:"startKey,attr" json:"startKey" pb:"2"`
	EndKey   blob   `xml:"endKey,attr" json:"endKey" pb:"3"`
	ID       int64  `xml:"id,attr" json:"id" pb:"4"`
	Location string `xml:"location,attr" json:"location" pb:"5"`
}

func (t tableInfo) String() (text string) {
	for _, r := range t.Regions {
		text += fmt.Sprintf("%s [\n  id=%d\n  startKey='%s'\n  endKey='%s'\n  location='%s'\n]\n",
			r.Name, r.ID, printable(r.StartKey), printable(r.EndKey), r.Location)
	}
	return text
}

// printable escapes bytes as HBase does in names.
func printable(name []byte) string {
	var text []byte
	for _, b := range name {
		if b < ' ' || b > '~' || b == '\\' {
			text = fmt.Appendf(text, `\x%02X`, b)
		} else {
			text = append(text, b)
		}
	}
	return string(text)
}

func (r *request) listRegions() error {
	t, err := r.engine.Table(r.Context(), r.name)
	if err != nil {
		return err
	}
	info := tableInfo{Name: t.Name}
	for _, region := range r.engine.Regions(t) {
		info.Regions = append(info.Regions, regionModel{printable(region.Name), region.Start, region.End, region.ID, r.location()})
	}
	return r.send(info)
}

// clusterStatus leaves out HBase's counts of requests, heaps and files, which Stele does not have.
type clusterStatus struct {
	XMLName     xml.Name     `xml:"ClusterStatus" json:"-"`
	LiveNodes   []nodeStatus `xml:"LiveNodes>Node" json:"LiveNodes" pb:"1"`
	DeadNodes   []string     `xml:"DeadNodes>Node" json:"DeadNodes" pb:"2"`
	Regions     int          `xml:"regions,attr" json:"regions" pb:"3"`
	AverageLoad float64      `xml:"averageLoad,attr" json:"averageLoad" pb:"5"`
}

type nodeStatus struct {
	Name    string         `xml:"name,attr" json:"name" pb:"1"`
	Regions []regionStatus `xml:"Region" json:"Region" pb:"6"`
}

type regionStatus struct {
	Name blob `xml:"name,attr" json:"name" pb:"1"`
}

func (s clusterStatus) String() string {
	text := fmt.Sprintf("1 live servers, 0 dead servers, %.4f average load\n\n1 live servers\n    %s\n", s.AverageLoad, s.LiveNodes[0].Name)
	for _, region := range s.LiveNodes[0].Regions {
		text += "        " + printable(region.Name) + "\n"
	}
	return text
}

func (r *request) clusterStatus() error {
	tables, err := r.tables()
	if err != nil {
		return err
	}
	node := nodeStatus{Name: r.location(), Regions: []regionStatus{}}
	for _, t := range tables {
		if !t.Disabled {
			for _, region := range r.engine.Regions(t) {
				node.Regions = append(node.Regions, regionStatus{region.Name})
			}
		}
	}
	count := len(node.Regions)
	return r.send(clusterStatus{LiveNodes: []nodeStatus{node}, DeadNodes: []string{}, Regions: count, AverageLoad: float64(count)})
}
