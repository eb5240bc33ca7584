// Hoplog records AI evaluations and agent runs as evidence that a stranger can
// verify offline. Run "hoplog demo" first, then "hoplog --help".
package main

import (
	"os"

	"github.com/spf13/cobra"

	"example.com/hoplog/cmd/internal/cli"
)

// The groups in which --help lists the commands.
const (
	groupRecord  = "record"
	groupReview  = "review"
	groupParties = "parties"
	groupOperate = "operate"
)

func main() { os.Exit(cli.Run(newRoot())) }

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:     "hoplog",
		Version: cli.Version(),
		Short:   "Evidence of AI evaluations and agent runs that a stranger can verify offline",
		Long: `Evidence of AI evaluations and agent runs that a stranger can verify offline.

  See it work          hoplog demo
  Evaluate a model     hoplog eval --model URL --out run.hoplog -- inspect eval task.py
  Record an agent      hoplog record --policy policy.yaml --out run.hoplog -- python3 agent.py
  Run a log            hoplog log create, and then hoplog log serve
  Review a bundle      hoplog verify run.hoplog --trust trust.policy`,
	}
	root.AddGroup(
		&cobra.Group{ID: groupRecord, Title: "Record a run:"},
		&cobra.Group{ID: groupReview, Title: "Review evidence:"},
		&cobra.Group{ID: groupParties, Title: "Work with other parties:"},
		&cobra.Group{ID: groupOperate, Title: "Set up and operate:"},
	)
	root.AddCommand(
		newAbandonCommand(),
		newApproveCommand(),
		newArchiveCommand(),
		newArtifactsCommand(),
		newAuditCommand(),
		newCommitCommand(),
		newConnectCommand(),
		newCorpusCommand(),
		newCreateCommand(),
		newDemoCommand(),
		newDoctorCommand(),
		newDownloadCommand(),
		newEndpointCommand(),
		newEvalCommand(),
		newExportCommand(),
		newFailCommand(),
		newFreezeCommand(),
		newGatewayCommand(),
		newGuestCommand(),
		newHostedCommand(),
		newInitCommand(),
		newKeygenCommand(),
		newLogCommand(),
		newMCPCommand(),
		newMandateCommand(),
		newPackCommand(),
		newPaymentsCommand(),
		newPlanCommand(),
		newPolicyCommand(),
		newPruneCommand(),
		newRecordCommand(),
		newReleaseCommand(),
		newReplayCommand(),
		newReviewCommand(),
		newRunCommand(),
		newRunsCommand(),
		newSealCommand(),
		newSearchCommand(),
		newServeCommand(),
		newShowCommand(),
		newShredCommand(),
		newStartCommand(),
		newStatusCommand(),
		newStudyCommand(),
		newSubmitCommand(),
		newTokensCommand(),
		newTrustCommand(),
		newVerifyCommand(),
		newVersionCommand(),
		newWitnessCommand(),
	)
	return root
}
