package hbase

import (
	"github.com/tsuna/gohbase/hrpc"
	"github.com/tsuna/gohbase/pb"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
)

// A server that has passed over many cells answers with none. Asked for a cursor, it says which row it has come to.
// The client's messages lack these fields of HBase's.
const needCursorField, cursorField, cursorRowField = 24, 12, 1

// cursorScan is a scan that asks for one.
type cursorScan struct{ *hrpc.Scan }

func (s cursorScan) ToProto() proto.Message {
	request := s.Scan.ToProto().(*pb.ScanRequest)
	request.Scan.ProtoReflect().SetUnknown(protowire.AppendVarint(protowire.AppendTag(nil, needCursorField, protowire.VarintType), 1))
	return request
}

// cursorOf returns nil if the reply has none.
func cursorOf(reply *pb.ScanResponse) (row []byte) {
	return bytesField(bytesField(reply.ProtoReflect().GetUnknown(), cursorField), cursorRowField)
}

func bytesField(message []byte, wanted protowire.Number) []byte {
	for {
		number, typ, size := protowire.ConsumeField(message)
		if size < 0 {
			return nil
		} else if number == wanted && typ == protowire.BytesType {
			value, _ := protowire.ConsumeBytes(message[protowire.SizeTag(number):])
			return value
		}
		message = message[size:]
	}
}
