package protocol

import (
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const transactionVersion = "transaction.version"

func upgradeTo(level int16) kmsg.UpdateFeaturesRequestFeatureUpdate {
	return kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: transactionVersion, MaxVersionLevel: level, UpgradeType: 1}
}

func downgradeTo(level int16) kmsg.UpdateFeaturesRequestFeatureUpdate {
	return kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: transactionVersion, MaxVersionLevel: level, UpgradeType: 2, AllowDowngrade: true}
}

func updateFeaturesRequest(version int16, updates ...kmsg.UpdateFeaturesRequestFeatureUpdate) *kmsg.UpdateFeaturesRequest {
	return &kmsg.UpdateFeaturesRequest{Version: version, TimeoutMillis: forever, FeatureUpdates: updates}
}

// transactionLevel is 0 if the feature is not listed as finalized.
func (c *client) transactionLevel() int16 {
	c.Helper()
	for _, f := range call(c, apiVersionsRequest(3)).FinalizedFeatures {
		if f.Name == transactionVersion {
			equal(c, "lowest finalized level", f.MinVersionLevel, f.MaxVersionLevel)
			equal(c, "a listed level is on", f.MaxVersionLevel > 0, true)
			return f.MaxVersionLevel
		}
	}
	return 0
}

func (c *client) setTransactionLevel(version int16, update kmsg.UpdateFeaturesRequestFeatureUpdate) {
	c.Helper()
	resp := call(c, updateFeaturesRequest(version, update))
	c.mustSucceed("UpdateFeatures", resp.ErrorCode)
	equal(c, "results", len(resp.Results), since(version, 2, 0, 1))
	c.eventually("the level is announced", func() bool { return c.transactionLevel() == update.MaxVersionLevel })
}

func TestTransactionVersionIsAnnounced(t *testing.T) {
	standard.run(t, func(c *client) {
		equal(c, "finalized level", c.transactionLevel(), 2)
		for version := int16(3); version <= newest(kmsg.ApiVersions); version++ {
			resp := call(c, apiVersionsRequest(version))
			equal(c, "the levels have an epoch", resp.FinalizedFeaturesEpoch >= 0, true)
			others := func(f kmsg.ApiVersionsResponseSupportedFeature) bool { return f.Name != transactionVersion }
			equal(c, "supported levels", slices.DeleteFunc(resp.SupportedFeatures, others),
				since(version, 4, []kmsg.ApiVersionsResponseSupportedFeature{{Name: transactionVersion, MaxVersion: 2}}, nil))
		}
	})
}

func TestUpdateFeaturesAtEveryVersion(t *testing.T) {
	standard.runAlone(t, func(c *client) {
		c.eachVersion(kmsg.UpdateFeatures, func(c *client, version int16) {
			refused := func(what string, updates ...kmsg.UpdateFeaturesRequestFeatureUpdate) {
				c.Helper()
				c.wantCode(what, call(c, updateFeaturesRequest(version, updates...)).ErrorCode, kerr.InvalidUpdateVersion)
			}
			refused("an unsupported level", upgradeTo(3))
			refused("a negative level", downgradeTo(-1))
			refused("an upgrade to a lower level", upgradeTo(1))
			refused("beside an unknown feature", downgradeTo(1), kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: "colour", MaxVersionLevel: 1, UpgradeType: 1})
			if version >= 1 {
				refused("an unknown kind of change", kmsg.UpdateFeaturesRequestFeatureUpdate{Feature: transactionVersion, MaxVersionLevel: 2})
				trial := updateFeaturesRequest(version, downgradeTo(1))
				trial.ValidateOnly = true
				c.wantCode("validate only", call(c, trial).ErrorCode, nil)
			} else {
				refused("any downgrade", downgradeTo(1))
			}
			c.catchUp()
			equal(c, "level", c.transactionLevel(), 2)

			c.setTransactionLevel(max(version, 1), downgradeTo(0))
			if version >= 1 {
				refused("a downgrade to a higher level", downgradeTo(1))
			}
			c.setTransactionLevel(version, upgradeTo(2))
		})
	})
}

func TestTransactionsWorkWithTheFeatureOff(t *testing.T) {
	standard.runAlone(t, func(c *client) {
		c.setTransactionLevel(2, downgradeTo(0))
		defer c.setTransactionLevel(2, upgradeTo(2))
		topic, p := c.newTopic(1), c.newTransactor()
		p.add(topic)
		c.wantStoredAt("a write", p.write(olderProduce, topic, 0, "a"), 0)
		c.wantCode("a commit", p.end(olderEndTxn, true).ErrorCode, nil)
		p.add(topic)
		c.wantStoredAt("the next write", p.write(olderProduce, topic, 1, "b"), 2)
		p.wantInitRefused("a producer that fences itself", 4, kerr.ProducerFenced)
		p.successor().wantState("Empty", 2)
		equal(c, "aborted", c.readCommitted(topic.fetchFrom(0, 0)).AbortedTransactions, []abortedTransaction{{ProducerID: p.id, FirstOffset: 2}})
	})
}
