def test_a_run_says_that_files_match_no_integration(world):
    world.one()
    assert world.cli("run").stdout == "Nothing new.\n"
    world.drop("wrong_folder/t.csv", "id\n1\n")
    result = world.cli("run")
    assert result.exit_code == 0
    assert "No integration takes 1 file in the bucket. See `dropload status`." in result.stdout
